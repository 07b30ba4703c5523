apiVersion: v2
name: daskgraph
description: A Dask cluster for daskgraph, standing or for one job. Needs the Dask operator.
type: application
version: 0.3.0
appVersion: 0.3.0
