/* LLVM's sample profile by source line. */
#include "flow/infer.h"
#include "formats/format.h"
#include "formats/samples/build.h"
#include "formats/samples/llvm_text.h"

static bool write_llvm_sample(const struct export_job *job, GString *out, GError **error)
{
	owned(sample_tree) tree = sample_tree_build(job->flow, SAMPLES_FOR_LLVM, error);

	if (tree)
		llvm_text_write(tree, flow_floor(job->flow), out);
	return tree;
}

static void explain_use(G_GNUC_UNUSED const struct export_job *job, const char *path)
{
	export_suggest("build again as before, with clang's -fprofile-sample-use=", path);
}

const struct format llvm_sample_format = {
	.name = "llvm-sample",
	.summary = "Counts by source line, for clang's -fprofile-sample-use and for rustc",
	.needs_binary = true,
	.write = write_llvm_sample,
	.explain_use = explain_use,
};
