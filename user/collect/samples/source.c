#include "collect/samples/source.h"

#include "base/log.h"

bool sample_source_try_hardware(struct sample_source *source, GError **error)
{
	*source = (struct sample_source){
		.hardware = hardware_source_find("/sys/bus/event_source/devices")};
	source->is_offered = hardware_is_offered(&source->hardware, error);
	source->is_hardware =
		source->is_offered && self_test_run(&source->hardware, &source->traits, error);
	return source->is_hardware;
}

bool sample_source_choose(enum source_choice choice, struct sample_source *source, GError **error)
{
	g_autoptr(GError) cause = NULL;

	*source = (struct sample_source){0};
	if (choice == SOURCE_LOOK_AHEAD || sample_source_try_hardware(source, &cause))
		return true;
	if (choice == SOURCE_HARDWARE)
		return fail(error, "%s, or use --source look-ahead", cause->message);
	if (source->is_offered)
		log_warning("look-ahead is used, since %s", cause->message);
	return true;
}
