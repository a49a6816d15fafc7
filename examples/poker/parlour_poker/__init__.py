"""Kuhn and Leduc poker for two, under the rules and action numbers of OpenSpiel."""
