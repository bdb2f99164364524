"""scikit-learn regressors, and the plain arrays that they leave once fitted."""
