#include "unit.h"

int main(void)
{
    return run_base_tests() + run_name_tests() + run_unwind_tests() > 0;
}
