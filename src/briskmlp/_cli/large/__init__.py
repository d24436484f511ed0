"""`train --stream` and `train --scheduler`, for rows that are never all in memory."""
