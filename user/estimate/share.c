#include "estimate/share.h"

#include <math.h>

/* Nine tenths of a normal distribution lie within this many standard deviations. */
#define DEVIATIONS 1.645

/* Wilson's interval, which holds for shares of few samples, and of none, too. */
struct range share_range(double share, double samples)
{
	if (samples == 0)
		return (struct range){share, share};

	double pull = DEVIATIONS * DEVIATIONS / samples;
	double middle = (share + pull / 2) / (1 + pull);
	double reach = sqrt(pull * share * MAX(1 - share, 0) + pull * pull / 4) / (1 + pull);

	return (struct range){CLAMP(middle - reach, 0, share), CLAMP(middle + reach, share, 1)};
}
