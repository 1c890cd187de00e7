-- The contacts that held-out models missed most
select run, task, model, chrom2, start2, end2, probability
from predictions
where label = 1 and split = 'blocked' and model not like 'control-%'
order by probability
limit 20
