"""Areas on a map: their ids, outlines and neighbours."""
