"""Why a workload waits. There are two witnesses, and each gives a `Diagnosis`, which `diagnosis` defines.

Kueue is one: `messages` reads its message into a `Statement`, with `topology` and `devices` for their wordings, and
`reported` says what follows from that alone.

Our rules are the other. `eligibility` asks whether Kueue tries to find quota for the workload at all, and `in_line`
runs the rules for one that it does try. That draws on `never` for what no wait can mend, on `competitors` for who goes
first, on `shortfalls` for how much is missing, and on `barriers` for why preemption does not help.
`no_room` says what is in the way of pods that have no place on the nodes, and `looser` which request would have one.

`witnesses` holds the two against each other, with `items` for the numbers. `remedies` says what would help, `holders`
who holds quota without using it, and `checks` what an admission check said.
"""
