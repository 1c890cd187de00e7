-- The tasks that sequence predicts best
select run, task, model, n_positive, auc, auc_low, auc_high, q, verdict
from summary join tasks using (run, task)
where split = 'blocked' and verdict is not null
order by auc desc nulls last
limit 20
