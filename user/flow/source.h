/* Where the counts of a function's instructions, blocks and edges come from. */
#pragma once

enum flow_source {
	FLOW_UNSEEN,	   /* Nothing says that it ran. The counts are zero. */
	FLOW_ENTRIES_ONLY, /* It ran, but only entries and calls are known. The counts are zero. */
	FLOW_SAMPLED,	   /* Estimated from branch records. */
	FLOW_EXACT,
};
