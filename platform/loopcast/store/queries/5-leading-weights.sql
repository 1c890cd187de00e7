-- Leading k-mer pairs that all folds agree on
select run, task, model, distance, kmer1, kmer2, weight, null_level
from weights
where fold_agreement = 1 and abs(weight) > null_level
order by abs(weight) / null_level desc
limit 20
