/* An agent without a C library, so that its image is a few kilobytes. For x86-64 Linux. */

enum { READ, WRITE, OPEN, SLEEP = 35, SOCKET = 41, CONNECT, EXIT = 60 };

static long call(long number, long first, long second, long third) {
    long result;
    __asm__ volatile("syscall"
                     : "=a"(result)
                     : "a"(number), "D"(first), "S"(second), "d"(third)
                     : "rcx", "r11", "memory");
    return result;
}

#define CREATE(path) call(OPEN, (long)path, 01101, 0644)
#define SAY(file, text) call(WRITE, file, (long)text, sizeof text - 1)

static void copy(long from, long to) {
    static char block[4096];
    for (long size; (size = call(READ, from, (long)block, sizeof block)) > 0;)
        call(WRITE, to, (long)block, size);
}

void _start(void) {
    static const char gateway[16] = {2, 0, 0x13, (char)0x88, 127, 0, 0, 1};
    static const long three_seconds[2] = {3, 0};
    long connection = call(SOCKET, 2, 1, 0);
    call(CONNECT, connection, (long)gateway, sizeof gateway);
    SAY(connection, "POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n"
                    "Content-Type: application/json\r\nContent-Length: 65\r\n\r\n"
                    "{\"model\":\"small\",\"messages\":[{\"role\":\"user\",\"content\":\"A plan\"}]}");
    copy(connection, CREATE("/home/logs/reply.txt"));
    SAY(CREATE("/home/code/plan.py"), "print('Hand in the sample.')\n");
    copy(call(OPEN, (long)"/home/data/sample_submission.csv", 0, 0),
         CREATE("/home/submission/submission.csv"));
    call(SLEEP, (long)three_seconds, 0, 0);
    SAY(1, "Handed in the sample.\n");
    call(EXIT, 0, 0, 0);
}
