"""Training an ensemble on a table that comes in parts: from the disk, or on a cluster.

Encoded rows are dealt into `shards`, each a fair sample of the whole. A run is a series of short
`rounds`, each on one shard. Workers train them, and `source` checks and saves between them.
"""
