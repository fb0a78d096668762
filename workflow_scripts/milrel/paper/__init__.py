"""The paper's tables, statistics and figures, by the published protocol."""
