package socket

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"testing"
	"time"
)

func pair(t *testing.T) (a, b net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if a, err = net.Dial("tcp", listener.Addr().String()); err == nil {
		b, err = Listener{listener}.Accept()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = a.Close(), b.Close() })
	return Quick(a), b
}

func TestWritesOfAnySizeArriveWholeAndInOrder(t *testing.T) {
	a, b := pair(t)
	source := rand.NewChaCha8([32]byte{})
	sent := make([]byte, 24<<20) // more than the sockets hold, so some writes are partial
	_, _ = source.Read(sent)
	go func() {
		defer a.Close()
		for rest, random := sent, rand.New(source); len(rest) > 0; {
			size := min(len(rest), random.IntN(1<<random.IntN(17)))
			if n, err := a.Write(rest[:size]); n != size || err != nil {
				t.Errorf("wrote %d of %d bytes: %v", n, size, err)
				return
			}
			rest = rest[size:]
		}
	}()
	if got, err := io.ReadAll(b); err != nil || !bytes.Equal(got, sent) {
		t.Errorf("read %d other bytes of %d: %v", len(got), len(sent), err)
	}
}

func TestADeadlineAndCloseEndARead(t *testing.T) {
	a, _ := pair(t)
	_ = a.SetReadDeadline(time.Now().Add(time.Millisecond))
	_, err := a.Read(make([]byte, 1))
	if op, ok := errors.AsType[*net.OpError](err); !ok || op.Op != "read" || !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("past the deadline: %v", err)
	}
	_ = a.SetReadDeadline(time.Time{})
	go a.Close()
	if _, err := a.Read(make([]byte, 1)); !errors.Is(err, net.ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}

func TestAskWaitsForTheAnswerAndSendsNothingToAClosedConnection(t *testing.T) {
	a, b := pair(t)
	if !CanAsk {
		t.Skip("only Linux can")
	}
	go func() {
		_, _ = io.CopyN(b, b, 1)
		b.Close()
	}()
	if sent, err := Ask(a, []byte("?")); !sent || err != nil {
		t.Fatalf("on an idle connection: sent %v, %v", sent, err)
	}
	if answer, err := io.ReadAll(a); string(answer) != "?" || err != nil {
		t.Errorf("got %q, %v", answer, err)
	}
	if sent, err := Ask(a, []byte("?")); sent || err != nil {
		t.Errorf("on a closed connection: sent %v, %v", sent, err)
	}
}
