// SPDX-License-Identifier: MIT OR Apache-2.0
/* Messages there and back over loopback TCP, in one process: deep stacks, partly in softirq. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "common.h"

static void pass(int from, int to)
{
	static char data[256];

	must(send(from, data, sizeof(data), 0));
	must(recv(to, data, sizeof(data), MSG_WAITALL));
}

int main(int argc, char **argv)
{
	struct sockaddr_in address = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = sizeof(address);
	int on = 1;

	if (argc != 2)
		errx(2, "usage: kpwork-tcp ROUNDS");
	unsigned long rounds = number(argv[1]);
	int listener = must(socket(AF_INET, SOCK_STREAM, 0));
	int client = must(socket(AF_INET, SOCK_STREAM, 0));

	must(bind(listener, &address, size));
	must(listen(listener, 1));
	must(getsockname(listener, &address, &size));
	must(connect(client, &address, size));
	int server = must(accept(listener, NULL, NULL));

	must(setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)));
	must(setsockopt(server, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)));
	while (rounds--) {
		pass(client, server);
		pass(server, client);
	}
}
