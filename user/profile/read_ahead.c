#include "profile/read_ahead.h"

#include <malloc.h>

#include "profile/file.h"
#include "profile/merge.h"

/* More readers would not help, as the one thread that adds up cannot keep up with them. */
#define MOST_JOBS 4
#define KEPT_MEMORY (32 << 20)

struct job {
	GThread *thread; /* NULL if none could be started. */
	char *path;
	double weight;
	GError *cause;
};

static void *read_and_weigh(void *data)
{
	struct job *job = data;
	struct profile *profile = profile_read(job->path, &job->cause);

	if (profile)
		profile_weigh(profile, job->weight);
	return profile;
}

void read_ahead_add(struct read_ahead *ahead, const char *path, double weight)
{
	struct job *job = g_new(struct job, 1);

	/*
	 * Makes malloc keep freed memory. Otherwise each profile's memory goes back to the kernel,
	 * and the next one faults it in again.
	 */
	mallopt(M_MMAP_THRESHOLD, KEPT_MEMORY);
	mallopt(M_TRIM_THRESHOLD, KEPT_MEMORY);
	*job = (struct job){.path = g_strdup(path), .weight = weight};
	job->thread = g_thread_try_new("read", read_and_weigh, job, NULL);
	g_queue_push_tail(&ahead->jobs, job);
}

bool read_ahead_is_full(const struct read_ahead *ahead)
{
	return ahead->jobs.length >= MIN(g_get_num_processors() + 1, MOST_JOBS);
}

struct profile *read_ahead_take(struct read_ahead *ahead, GError **error)
{
	g_autofree struct job *job = g_queue_pop_head(&ahead->jobs);
	struct profile *profile = job->thread ? g_thread_join(job->thread) : read_and_weigh(job);

	if (!profile)
		g_propagate_error(error, job->cause);
	g_free(job->path);
	return profile;
}

void read_ahead_done(struct read_ahead *ahead)
{
	while (ahead->jobs.length > 0) {
		struct profile *unwanted = read_ahead_take(ahead, NULL);

		profile_cleanup(&unwanted);
	}
}
