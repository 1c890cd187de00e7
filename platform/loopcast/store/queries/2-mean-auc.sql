-- Mean AUC of every model and control
select run, model, split, avg(auc) as auc, count(auc) as tasks
from summary
group by all
order by run, split, auc desc
