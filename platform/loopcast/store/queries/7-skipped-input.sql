-- What was skipped or changed in the input
select run, count, reason
from notes
order by run, count desc
