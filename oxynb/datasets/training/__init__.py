"""Approved samples as files to train on."""
