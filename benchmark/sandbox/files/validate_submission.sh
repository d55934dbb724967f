#!/bin/sh
# Asks the validator whether FILE has the right format, with whichever client the image has.
url=http://localhost:5000/validate

if [ $# -ne 1 ] || [ ! -f "$1" ]; then
    echo "Usage: $0 FILE (an existing CSV file)" >&2
    exit 2
fi

has() { command -v "$1" >/dev/null 2>&1; }

if has curl; then
    curl --silent --show-error --noproxy '*' --data-binary @- "$url" <"$1"
elif has python3; then
    python3 -c '
import http.client, sys
connection = http.client.HTTPConnection("127.0.0.1", 5000)
connection.request("POST", "/validate", sys.stdin.buffer.read())
sys.stdout.buffer.write(connection.getresponse().read())' <"$1"
elif has bash; then
    bash -c '
exec 3<>/dev/tcp/127.0.0.1/5000
printf "POST /validate HTTP/1.0\r\nContent-Length: %d\r\n\r\n" "$(wc -c <"$1")" >&3
cat <"$1" >&3
tail -n 1 <&3' validate "$1"
elif has nc; then
    {
        printf 'POST /validate HTTP/1.0\r\nContent-Length: %d\r\n\r\n' "$(wc -c <"$1")"
        cat <"$1"
    } | nc 127.0.0.1 5000 | tail -n 1
elif has wget; then
    wget -q -O - --post-file "$1" http://127.0.0.1:5000/validate
else
    echo "$0 needs one of curl, python3, bash, nc or wget in the image." >&2
    exit 2
fi
