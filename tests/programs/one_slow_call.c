// Serves a hundred requests between two marks for the single-stepper. One of them is slow.
#include "spin.h"

#include <unistd.h>

FRAME static void parse(void)
{
    count_to(5);
}

FRAME static void retry(void)
{
    count_to(300);
}

FRAME static void serve(int request)
{
    parse();
    if (request == 42)
        retry();
    STAY();
}

FRAME static void serve_all(void)
{
    for (int request = 0; request < 100; request++)
        serve(request);
    STAY();
}

int main(void)
{
    getppid();
    serve_all();
    getppid();
    return 0;
}
