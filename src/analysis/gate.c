#include "analysis/gate.h"

static bool exceeds(const struct measure *measure, double allowed)
{
    return measure->is_significant && measure->change > allowed;
}

static double upper_bound(const struct measure *measure)
{
    return measure->change + measure->margin;
}

struct gate_result gate_judge(const struct changes *changes, double allowed)
{
    struct gate_result worst = {VERDICT_SLOWER, NULL, NULL}, doubt = {VERDICT_UNDECIDED, NULL, &changes->whole};
    for_each (row, &changes->rows) {
        const struct measure *measures[] = {&row->self, &row->total};
        for (size_t i = 0; i < (changes->noise.absolute ? 1 : COUNT_OF(measures)); i++) {
            if (exceeds(measures[i], allowed) && (!worst.row || (i == 0 && row->self.change > worst.measure->change)))
                worst = (struct gate_result){VERDICT_SLOWER, row, measures[i]};
            if (upper_bound(measures[i]) > upper_bound(doubt.measure))
                doubt = (struct gate_result){VERDICT_UNDECIDED, row, measures[i]};
        }
    }
    if (worst.row)
        return worst;
    if (exceeds(&changes->whole, allowed))
        return (struct gate_result){VERDICT_SLOWER, NULL, &changes->whole};
    doubt.verdict = upper_bound(doubt.measure) > allowed ? VERDICT_UNDECIDED : VERDICT_NOT_SLOWER;
    return doubt;
}
