-- The most probable contacts of each scan
select run, task, chrom1, start1, end1, chrom2, start2, end2, probability
from scores
where probability is not null
qualify row_number() over (partition by run order by probability desc) <= 10
order by run, probability desc
