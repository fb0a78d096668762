"""From a slide file to the places of its tissue tiles, and to their pixels."""
