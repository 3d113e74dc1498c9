"""Terms, families and the models that choose terms and priors."""
