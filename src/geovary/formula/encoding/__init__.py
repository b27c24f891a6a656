"""Factors, places, periods and covariates, coded as the fitted table has fixed them."""
