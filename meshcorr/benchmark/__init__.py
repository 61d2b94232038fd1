"""The runner behind `meshcorr benchmark`: data sets, trials of matchers on them, and the reports."""
