"""What one scheduling cycle decides about the head of each queue. Start at `decision`.

- `requests` splits a workload's request by resource group, and `suitability` lists the flavors that suit each part.
- `flavors` chooses among those flavors, and `places` says which pods then need room on the nodes.
- `decision` adds the search for victims, and tries fewer pods if the whole workload cannot start.
- `heads` orders the decisions of several queues, and says what an earlier head keeps from a later one.
- `turns` goes through them in that order.
"""
