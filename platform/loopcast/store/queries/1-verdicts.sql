-- Does each model beat its controls?
select run, model, split, metric, value, control, control_value, p, verdict
from verdicts
order by run, split, value desc
