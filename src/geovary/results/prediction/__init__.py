"""The predictors of any rows, and the mean and the response that follow from them."""
