// Shortest paths in a random graph. The argument is how many more rounds in 1,000 fingerprint() does.
#include <stdint.h>
#include <stdlib.h>

#define STAGE __attribute__((noipa))

enum { NODES = 4096, DEGREE = 8, SEARCHES = 6, UNREACHED = 1 << 30 };

static struct {
    uint16_t to, length;
} edges[NODES][DEGREE];
static uint32_t distances[NODES];
static uint64_t heap[NODES * DEGREE + 1];
static size_t heap_size;

STAGE static void make_graph(uint64_t state)
{
    for (size_t i = 0; i < NODES * DEGREE; i++) {
        state = state * 6364136223846793005 + 1442695040888963407;
        edges[i / DEGREE][i % DEGREE].to = (state >> 40) % NODES;
        edges[i / DEGREE][i % DEGREE].length = state >> 56;
    }
}

STAGE static void push(uint64_t item)
{
    size_t i = heap_size++;
    for (; i && heap[(i - 1) / 2] > item; i = (i - 1) / 2)
        heap[i] = heap[(i - 1) / 2];
    heap[i] = item;
}

STAGE static uint64_t pop(void)
{
    uint64_t least = heap[0], last = heap[--heap_size];
    size_t i = 0;
    for (size_t child; (child = 2 * i + 1) < heap_size; i = child) {
        child += child + 1 < heap_size && heap[child + 1] < heap[child];
        if (heap[child] >= last)
            break;
        heap[i] = heap[child];
    }
    heap[i] = last;
    return least;
}

STAGE static void search(uint32_t start)
{
    for (size_t i = 0; i < NODES; i++)
        distances[i] = UNREACHED;
    distances[start] = 0;
    for (push(start); heap_size;) {
        uint64_t item = pop();
        uint32_t node = (uint32_t)item;
        for (size_t i = 0; i < DEGREE && item >> 32 == distances[node]; i++) {
            uint32_t to = edges[node][i].to, distance = distances[node] + edges[node][i].length;
            if (distance < distances[to])
                push((uint64_t)(distances[to] = distance) << 32 | to);
        }
    }
}

STAGE static uint64_t fingerprint(size_t steps)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < steps; i++)
        hash = (hash ^ distances[i % NODES]) * 0x100000001b3;
    return hash;
}

int main(int count, char **arguments)
{
    size_t extra = count > 1 ? strtoul(arguments[1], NULL, 10) : 0;
    uint64_t result = 0;
    make_graph(1);
    for (uint32_t start = 0; start < SEARCHES; start++) {
        search(start);
        result ^= fingerprint(100 * (1000 + extra));
    }
    return result == 1;
}
