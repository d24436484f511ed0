"""Training a bag on a table that comes in parts: from the disk, or on a cluster.

Encoded rows are dealt into `shards`, each a fair sample of the whole. A run is a row of short
`legs`, each on one shard. A crew takes the bag through them, and `run` checks and saves between.
"""
