"""What stopped a job's pods, other than its batch scheduler. These are Kubernetes' rules, the same under any scheduler.

`records` has what is known of a job, `causes` reads one pod, `deletions` tells a deletion from a consequence, and
`incidents` puts a job's pods together, with the cost and what became of the job.
"""
