"""Publish committed tables to Solr and HBase."""
