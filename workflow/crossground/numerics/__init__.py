"""Mathematics that both tracks use."""
