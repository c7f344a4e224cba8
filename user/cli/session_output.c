#include "cli/session_output.h"

#include <fcntl.h>

#include "base/log.h"
#include "base/units.h"
#include "profile/file.h"

struct session_output {
	struct output *output;
	GThread *writer; /* Until it is joined, only this thread uses the fields below. */
	_Atomic bool is_writing;
	struct profile *checkpoint;
	char *rescue_path; /* The rescue file, if the latest profile went there; else NULL. */
	uint64_t writing_cost_ns;
	bool has_warned;
};

struct session_output *session_output_open(const char *path, GError **error)
{
	struct output *file = output_open(path, OUTPUT_PROFILE, error);

	return file ? g_memdup2(&(struct session_output){.output = file},
				sizeof(struct session_output))
		    : NULL;
}

static void wait_for_writer(struct session_output *output)
{
	if (output->writer)
		g_thread_join(g_steal_pointer(&output->writer));
}

void session_output_free(struct session_output *output)
{
	wait_for_writer(output);
	output_free(output->output);
	g_free(output->rescue_path);
	g_free(output);
}

static bool commit(struct output *file, GBytes *content, GError **error)
{
	return output_commit_raw(file, g_bytes_get_data(content, NULL), g_bytes_get_size(content),
				 error);
}

static bool write_to(const char *path, GBytes *content)
{
	owned(output) file = output_open(path, OUTPUT_PROFILE, NULL);

	return file && commit(file, content, NULL);
}

static void replace_rescue_file(struct session_output *output, char *path)
{
	if (output->rescue_path)
		unlink(output->rescue_path);
	g_free(output->rescue_path);
	output->rescue_path = path;
}

/*
 * /dev/shm is tried last. It is in memory, so it works even when the machine's only disk is full.
 */
static bool write_rescue_file(struct session_output *output, GBytes *content)
{
	const char *const folders[] = {g_getenv("TMPDIR"), "/var/tmp", "/tmp", "/dev/shm"};

	if (output->rescue_path && write_to(output->rescue_path, content))
		return true;
	for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
		if (!folders[i] || !*folders[i])
			continue;

		g_autofree char *path =
			g_build_filename(folders[i], "rescued-XXXXXX.bpfprof", NULL);
		owned_fd fd = g_mkstemp_full(path, O_WRONLY | O_CLOEXEC, 0600);

		if (fd >= 0 && write_to(path, content)) {
			replace_rescue_file(output, g_steal_pointer(&path));
			output->has_warned = false;
			return true;
		}
		if (fd >= 0)
			unlink(path);
	}
	return false;
}

static bool save(struct session_output *output, struct profile *profile,
		 enum compression compression, GError **error)
{
	g_autoptr(GBytes) content = profile_pack(profile, compression, error);
	g_autoptr(GError) cause = NULL;

	if (!content)
		return false;
	if (commit(output->output, content, &cause)) {
		replace_rescue_file(output, NULL);
		return true;
	}
	if (write_rescue_file(output, content))
		return fail(error, "%s; the profile is in %s instead", cause->message,
			    output->rescue_path);
	if (output->rescue_path)
		return fail(
			error,
			"%s, and no temporary folder has room either; the last checkpoint is in %s",
			cause->message, output->rescue_path);
	return fail(error, "%s, and no temporary folder has room either; free some space",
		    cause->message);
}

static void *write_checkpoint(void *data)
{
	struct session_output *output = data;
	uint64_t started_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	g_autoptr(GError) error = NULL;

	if (!save(output, output->checkpoint, COMPRESS_QUICKLY, &error) && !output->has_warned)
		log_warning("%s", error->message);
	output->has_warned = error;
	g_clear_pointer(&output->checkpoint, profile_free);
	output->writing_cost_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - started_ns;
	output->is_writing = false;
	return NULL;
}

bool session_output_wants_checkpoint(const struct session_output *output)
{
	return !output->is_writing && !output_is_stream(output->output);
}

uint64_t session_output_writing_cost_ns(const struct session_output *output)
{
	return output->writing_cost_ns;
}

void session_output_checkpoint(struct session_output *output, struct profile *profile)
{
	wait_for_writer(output);
	output->checkpoint = profile;
	output->is_writing = true;
	output->writer = g_thread_try_new("checkpoint", write_checkpoint, output, NULL);
	if (!output->writer)
		write_checkpoint(output);
}

bool session_output_finish(struct session_output *output, struct profile *profile, GError **error)
{
	wait_for_writer(output);
	return save(output, profile, COMPRESS_WELL, error);
}
