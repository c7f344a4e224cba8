/*
 * sql_load SOCKET MIX CONNECTIONS REQUESTS: sends sql_server that many requests on each connection,
 * or never stops if it is 0, and prints a checksum of all the answers.
 *
 * Blank lines divide the file MIX into requests. The first is sent once, and the rest in a seeded
 * random order. In a request, $a to $d stand for random numbers from 1 to 2,000.
 */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>

#include "sql_socket.h"

#define MAX_CONNECTIONS 64
#define MAX_KINDS 64
#define VARIABLES 4
#define LARGEST_NUMBER 2000

struct client {
	pthread_t thread;
	struct channel channel;
	unsigned seed;
	uint64_t checksum;
	char *answer;
	size_t answer_size;
};

static char *kinds[MAX_KINDS];
static int kind_count;
static long requests;

static void read_mix(const char *path)
{
	FILE *file = fopen(path, "r");
	char *text = NULL;
	size_t size = 0;

	if (!file || getdelim(&text, &size, '\0', file) < 0)
		err(1, "%s", path);
	fclose(file);
	for (kinds[kind_count++] = text; (text = strstr(text, "\n\n")); text += 2) {
		if (kind_count == MAX_KINDS)
			errx(1, "%s has more than %d requests", path, MAX_KINDS);
		*text = '\0';
		kinds[kind_count++] = text + 2;
	}
	if (kind_count < 2)
		errx(1, "%s has no request to repeat", path);
}

static void ask(struct client *client, const char *sql)
{
	int numbers[VARIABLES];

	for (int i = 0; i < VARIABLES; i++)
		numbers[i] = 1 + rand_r(&client->seed) % LARGEST_NUMBER;
	for (const char *c = sql; *c; c++) {
		if (c[0] == '$' && c[1] >= 'a' && c[1] < 'a' + VARIABLES)
			fprintf(client->channel.out, "%d", numbers[*++c - 'a']);
		else
			fputc_unlocked(*c, client->channel.out);
	}
	channel_end_message(&client->channel);

	ssize_t length = getdelim(&client->answer, &client->answer_size, '\0', client->channel.in);
	if (length <= 0)
		errx(1, "the server hung up");
	if (client->answer[0] == '!')
		errx(1, "%s, in:\n%s", client->answer + 1, sql);
	for (ssize_t i = 0; i < length; i++)
		client->checksum = client->checksum * 1000003 + (uint8_t)client->answer[i];
}

static void *send_requests(void *data)
{
	struct client *client = data;

	ask(client, kinds[0]);
	for (long i = 0; !requests || i < requests; i++)
		ask(client, kinds[1 + rand_r(&client->seed) % (kind_count - 1)]);
	channel_close(&client->channel);
	return NULL;
}

int main(int argc, char **argv)
{
	static struct client clients[MAX_CONNECTIONS];
	long connections = argc == 5 ? strtol(argv[3], NULL, 10) : 0;
	uint64_t checksum = 0;

	if (connections < 1 || connections > MAX_CONNECTIONS)
		errx(2, "usage: sql_load SOCKET MIX CONNECTIONS REQUESTS");
	requests = strtol(argv[4], NULL, 10);
	read_mix(argv[2]);
	for (long i = 0; i < connections; i++) {
		clients[i].seed = i + 1;
		clients[i].channel = channel_open(open_socket(argv[1], connect));
		if (pthread_create(&clients[i].thread, NULL, send_requests, &clients[i]))
			errx(1, "cannot start a thread");
	}
	for (long i = 0; i < connections; i++) {
		pthread_join(clients[i].thread, NULL);
		checksum += clients[i].checksum;
	}
	printf("%016lx\n", checksum);
	return 0;
}
