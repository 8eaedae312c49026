// A program that embeds the shared interpreter.
int Py_BytesMain(int count, char **arguments);

__attribute__((noinline)) static int run_interpreter(int count, char **arguments)
{
    return Py_BytesMain(count, arguments) != 0;
}

int main(int count, char **arguments)
{
    return run_interpreter(count, arguments) ? 3 : 0;
}
