title: a container is warned at its limit, killed after its grace, and not requeued
config: {queues: {root: {grace: 30s}, root.a: {}}}
nodes:
  n1: {size: [4, 4]}
steps:
  - submit: {app: job, queue: root.a, size: [4, 4], time_limit: 1h}
  - run: 3590s
  - expect: {orders: {}}
  - advance: 10s
  - plan: {}
  - restart
  - expect: {orders: {warn: 1}}
  - run: 1m
  - expect: {running: {}, ended: {time_limit: 1}, outcomes: {}}
---
title: a request that names no limit gets its queue's default, or else the maximum
config: {queues: {root: {max_time_limit: 2h}, root.a: {default_time_limit: 1h}, root.b: {}}}
nodes:
  n1: {size: [4, 4]}
steps:
  - submit: {app: a, queue: root.a, size: [1, 1]}
  - submit: {app: b, queue: root.b, size: [1, 1]}
  - run: 90m
  - expect: {running: {b: 1}}
  - run: 40m
  - expect: {running: {}}
---
title: only what ends by a reservation's start time is backfilled, and the reservation does not lapse
config: {reserve_after: 0s, reservation_timeout: 1m, queues: {root.a: {preemptable: false}, root.b: {}}}
nodes:
  n1: {size: [8, 8, 8]}
steps:
  - submit: {app: running, queue: root.a, size: [2, 2, 2], count: 2, time_limit: 2h}
  - plan: {placed: {running: 2}}
  - obey
  - submit: {app: large, queue: root.b, size: [8, 8, 8]}
  - plan: {}
  - submit: {app: endless, queue: root.a, size: [1, 1, 1]}
  - submit: {app: long, queue: root.a, size: [1, 1, 1], time_limit: 121m}
  - submit: {app: short, queue: root.a, size: [1, 1, 1], time_limit: 2h}
  - submit: {app: gang, queue: root.a, size: [1, 1, 1], count: 2, min_count: 2, time_limit: 1h}
  - plan: {placed: {short: 1, gang: 2}}
  - run: 2h
  - expect: {running: {large: 1}}
---
title: nothing is backfilled while a container with no limit is in the way
config: {reserve_after: 0s, queues: {root.a: {preemptable: false}, root.b: {}}}
apps: {endless: root.a}
nodes:
  n1: {size: [8, 8, 8], running: [{app: endless, size: [2, 2, 2], count: 2}]}
steps:
  - submit: {app: large, queue: root.b, size: [8, 8, 8]}
  - plan: {}
  - submit: {app: short, queue: root.a, size: [1, 1, 1], time_limit: 1s}
  - plan: {}
---
title: the node with a start time is reserved before one where less has to end
config: {reserve_after: 0s, queues: {root.a: {preemptable: false}, root.b: {}}}
apps: {endless: root.a}
nodes:
  n1: {size: [8, 8, 8], running: [{app: endless, size: [1, 1, 1], count: 2}]}
  n2: {size: [8, 8, 8]}
steps:
  - submit: {app: limited, queue: root.a, size: [3, 3, 3], count: 2, time_limit: 2h, locality: {avoid: [n1]}}
  - plan: {placed: {limited: 2}}
  - submit: {app: large, queue: root.b, size: [8, 8, 8]}
  - plan: {}
  - ask: {app: endless, size: [1, 1, 1], count: 8}
  - plan: {placed: {endless: 6}, nodes: [n1]}
