package state

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belay-mcp/belay/host/plugintest/expect"
)

// expired is a ttl that has run out by the time that its entry is written.
const expired = -time.Second

// get returns the value of a key, and nil if it is absent.
func get(t *testing.T, b Bucket, key string) []byte {
	t.Helper()
	value, found, err := b.Get(t.Context(), key)
	if err != nil || found != (value != nil) {
		t.Fatalf("Get(%q) = %q, %v, %v", key, value, found, err)
	}
	return value
}

func TestPutGetDelete(t *testing.T) {
	eachStore(t, func(t *testing.T, s *Store) {
		b := s.Bucket("b")
		expect.Alike(t, "before", get(t, b, "k"), nil)
		for _, value := range [][]byte{[]byte("007"), nil, {0, 0xff}, bytes.Repeat([]byte("x"), 1<<20)} {
			check(b.Put(t.Context(), "k", value, time.Hour))
			expect.Alike(t, "after Put", get(t, b, "k"), append([]byte{}, value...))
		}
		for range 2 {
			check(b.Delete(t.Context(), "k"))
			expect.Alike(t, "after Delete", get(t, b, "k"), nil)
		}
	})
}

func TestKeysAreAnyBytesAndListInByteOrder(t *testing.T) {
	noise := make([]byte, 20_000) // too long for an index, even compressed
	expect.Must(rand.NewChaCha8([32]byte{}).Read(noise))
	long := string(noise)
	keys := []string{
		"", "\x00", "\x00\x00", "%", "'; --", "1", "1.0", "10", "A", "_", "a", "a\x00b", "a\xff", "a\xff\xff", "ab", "b", "größe",
		"\xff", strings.Repeat("\xff", 300), long[:slotPrefix], long[:slotPrefix+1], long, long + "a", long + "b", long + "c",
		string(slot(long)),
	}
	eachStore(t, func(t *testing.T, s *Store) {
		b := s.Bucket("b")
		for _, key := range keys {
			check(b.Put(t.Context(), key, []byte("="+key), 0))
		}
		for _, prefix := range keys {
			expect.Alike(t, "Get", string(get(t, b, prefix)), "="+prefix)
			var want []Entry
			for _, key := range slices.Sorted(slices.Values(keys)) {
				if strings.HasPrefix(key, prefix) {
					want = append(want, Entry{key, []byte("=" + key)})
				}
			}
			expect.Alike(t, "List", expect.Must(b.List(t.Context(), prefix)), want)
		}
	})
}

func TestBucketNamesNeverCollide(t *testing.T) {
	names := [][]string{{}, {""}, {"", ""}, {"a", "b"}, {"ab"}, {"a b"}, {`a" "b`}, {"a/b"}, {"a\x00b"}, {"a"}, {"\xff"}, {"\uFFFD"}}
	eachStore(t, func(t *testing.T, s *Store) {
		for i, name := range names {
			check(s.Bucket(name...).Put(t.Context(), "k", []byte{byte(i)}, 0))
		}
		check(s.Bucket("other").Delete(t.Context(), "k"))
		for i, name := range names {
			expect.Alike(t, "entries", expect.Must(s.Bucket(name...).List(t.Context(), "")), []Entry{{"k", []byte{byte(i)}}})
		}
	})
}

func TestSwap(t *testing.T) {
	eachStore(t, func(t *testing.T, s *Store) {
		b, empty, one, two := s.Bucket("b"), []byte{}, []byte("1"), []byte("2")
		for _, step := range []struct {
			what       string
			old, value []byte
			swapped    bool
			after      []byte
		}{
			{"absent is not empty", empty, one, false, nil},
			{"absent", nil, nil, true, empty},
			{"empty is not absent", nil, one, false, empty},
			{"empty", empty, one, true, one},
			{"another value", two, two, false, one},
			{"the same value", one, one, true, one},
			{"the old value", one, two, true, two},
		} {
			expect.Alike(t, step.what, expect.Must(b.Swap(t.Context(), "k", step.old, step.value, 0)), step.swapped)
			expect.Alike(t, step.what, get(t, b, "k"), step.after)
		}
	})
}

func TestAnExpiredEntryIsAbsent(t *testing.T) {
	eachStore(t, func(t *testing.T, s *Store) {
		ctx, b, five := t.Context(), s.Bucket("b"), []byte("5")
		check(b.Put(ctx, "k", five, expired))
		expect.Alike(t, "Get", get(t, b, "k"), nil)
		expect.Alike(t, "List", expect.Must(b.List(ctx, "")), nil)
		expect.Alike(t, "Swap from its value", expect.Must(b.Swap(ctx, "k", five, five, 0)), false)
		expect.Alike(t, "Swap from absent", expect.Must(b.Swap(ctx, "k", nil, five, 0)), true)
		expect.Alike(t, "Swap to expired", expect.Must(b.Swap(ctx, "k", five, five, expired)), true)
		expect.Alike(t, "Add", expect.Must(b.Add(ctx, "k", 1, expired)), 1)
		expect.Alike(t, "Add in a new window", expect.Must(b.Add(ctx, "k", 1, time.Hour)), 1)
		expect.Alike(t, "Add within it", expect.Must(b.Add(ctx, "k", 1, expired)), 2)
		expect.Alike(t, "the first ttl holds", get(t, b, "k"), []byte("2"))
	})
}

func TestAddRefusesWhatItCannotCount(t *testing.T) {
	eachStore(t, func(t *testing.T, s *Store) {
		b := s.Bucket("b")
		for value, delta := range map[string]int64{"text": 1, "": 1, "1": math.MaxInt64, "-1": math.MinInt64} {
			check(b.Put(t.Context(), "k", []byte(value), 0))
			if n, err := b.Add(t.Context(), "k", delta, 0); err == nil {
				t.Errorf("%q + %d = %d", value, delta, n)
			}
			expect.Alike(t, "value", string(get(t, b, "k")), value)
		}
		expect.Alike(t, "below zero", expect.Must(b.Add(t.Context(), "new", -3, 0)), -3)
	})
}

func TestRacesHaveOneWinner(t *testing.T) {
	eachDatabase(t, func(t *testing.T, d database) {
		location, _ := d.create(t)
		replicas := []*Store{open(t, location), open(t, location)}
		var group sync.WaitGroup
		var winners atomic.Int64
		counts, want := make([]int64, 40), make([]int64, 40)
		for i := range counts {
			want[i] = int64(i + 1)
			group.Go(func() {
				b := replicas[i%2].Bucket("b")
				if expect.Must(b.Swap(t.Context(), "once", nil, []byte("taken"), 0)) {
					winners.Add(1)
				}
				counts[i] = expect.Must(b.Add(t.Context(), "count", 1, 0))
			})
		}
		group.Wait()
		slices.Sort(counts)
		expect.Alike(t, "winners", winners.Load(), 1)
		expect.Alike(t, "counts", counts, want)
	})
}
