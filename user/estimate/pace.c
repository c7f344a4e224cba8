#include "estimate/pace.h"

#define MEASURED_DOUBT 0.35
#define UNMEASURED_DOUBT 2

struct paces {
	struct pace overall;
	bool are_measured;
};

struct paces *paces_new(const struct profile *profile)
{
	struct paces *paces = g_new(struct paces, 1);

	paces->are_measured = profile_is_scaled(profile);
	paces->overall = (struct pace){profile_scale(profile),
				       paces->are_measured ? MEASURED_DOUBT : UNMEASURED_DOUBT};
	return paces;
}

void paces_free(struct paces *paces)
{
	g_free(paces);
}

struct pace paces_at(const struct paces *paces, location_t location G_GNUC_UNUSED)
{
	return paces->overall;
}

struct pace paces_overall(const struct paces *paces)
{
	return paces->overall;
}

bool paces_are_measured(const struct paces *paces)
{
	return paces->are_measured;
}
