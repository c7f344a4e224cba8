#include "cli/optimizer.h"

#include <stdio.h>
#include <sys/stat.h>

#include "base/output.h"
#include "flow/module.h"
#include "formats/bolt/input.h"

static bool open_original(const struct optimizer *optimizer, struct candidate *candidate,
			  const char *path, GError **error)
{
	const struct module *module = flow_module(candidate->job.flow);
	struct binary *profiled = flow_binary(candidate->job.flow);

	if (!bolt_has_rewritten(profiled)) {
		candidate->job.original = profiled;
		return !path || fail(error, "BOLT did not make %s; leave out --original",
				     binary_path(profiled));
	}
	path = path ?: binary_list_find_original(optimizer->originals, module)
			       ?: binary_list_find_original(optimizer->profiled, module);
	candidate->job.original = candidate->original = bolt_open_original(profiled, path, error);
	return candidate->original;
}

struct candidate *candidate_open(const struct optimizer *optimizer, const struct module *module,
				 struct chosen_files chosen, GError **error)
{
	owned(candidate) candidate = g_new0(struct candidate, 1);

	if (optimizer->successors) {
		const char *path =
			chosen.successor
				?: binary_list_find_successor(optimizer->successors, module, error);

		if (!path || !(candidate->successor = binary_open(path, error)))
			return NULL;
	}

	struct binary *profiled = module_open_binary(
		module, chosen.profiled ?: binary_list_find_build(optimizer->profiled, module),
		error);
	if (!profiled)
		return NULL;
	candidate->job.flow = flow_new(optimizer->estimator, module, profiled);
	if (!open_original(optimizer, candidate, chosen.original, error))
		return NULL;
	candidate->job.input = candidate->successor ?: candidate->job.original;
	candidate->job.own_flags = optimizer->bolt_flags;
	return bolt_check_job(&candidate->job, error) ? g_steal_pointer(&candidate) : NULL;
}

void candidate_free(struct candidate *candidate)
{
	flow_cleanup(&candidate->job.flow);
	binary_cleanup(&candidate->original);
	binary_cleanup(&candidate->successor);
	g_free(candidate);
}

static bool is_at(const struct binary *binary, const char *path)
{
	struct stat first, second;

	return fstat(binary_fd(binary), &first) == 0 && stat(path, &second) == 0 &&
	       first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

bool candidate_optimize(const struct optimizer *optimizer, const struct candidate *candidate,
			const char *path, GError **error)
{
	if (is_at(candidate->job.original, path) || is_at(candidate->job.input, path))
		return fail_usage(error,
				  "%s is the original, which every later round needs; give -o "
				  "another path",
				  path);

	owned(output) output = output_open(path, OUTPUT_PROGRAM, error);
	owned(rewriting) rewriting =
		output ? bolt_rewrite(optimizer->tool, &candidate->job, error) : NULL;
	const GString *bytes = rewriting ? file_image_finish(rewriting->image) : NULL;

	if (!bytes || !output_commit(output, bytes->str, bytes->len, error))
		return false;
	fputs(rewriting->summary->str, stdout);
	fflush(stdout);
	return true;
}
