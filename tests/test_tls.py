"""A TLS connection that breaks takes no other with it."""

import socket

import pytest
from distributed import Client, LocalCluster
from distributed.comm import CommClosedError, connect

from daskgraph.runtime import clients


def test_a_broken_connection_leaves_the_others_whole():
    options = {"host": "127.0.0.1", "protocol": "tls://", "dashboard_address": "127.0.0.1:0"}
    cluster = LocalCluster(n_workers=0, processes=False, security=True, **options)

    async def ask(comm):
        await comm.write({"op": "identity"})
        return await comm.read()

    async def break_one():
        address = cluster.scheduler_address
        broken, whole = [await connect(address, **client.connection_args) for _ in range(2)]
        socket.socket.shutdown(broken.stream.socket, socket.SHUT_WR)
        with pytest.raises(CommClosedError):
            await ask(broken)
        try:
            return await ask(whole)
        finally:
            whole.abort()

    with cluster, Client(cluster, set_as_default=False) as client, clients.connect(client):
        assert client.sync(break_one)["type"] == "Scheduler"
