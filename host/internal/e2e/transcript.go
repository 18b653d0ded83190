package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// Block is a fenced block of a Markdown file.
type Block struct {
	Language, Text string
	Line           int
}

var fence = regexp.MustCompile("(?ms)^ *```(\\w*)[^\n]*\n(.*?)^ *```$")

// Blocks returns the fenced blocks of a Markdown file.
func Blocks(t testing.TB, file string) (blocks []Block) {
	t.Helper()
	text := Read(t, file)
	for _, at := range fence.FindAllStringSubmatchIndex(text, -1) {
		blocks = append(blocks, Block{text[at[2]:at[3]], text[at[4]:at[5]], 1 + strings.Count(text[:at[0]], "\n")})
	}
	return blocks
}

// Read returns the text of a file.
func Read(t testing.TB, file string) string {
	t.Helper()
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// Shell follows the console blocks of the manual, as a reader would.
type Shell struct {
	// Dir is the working directory.
	Dir string

	t       testing.TB
	bin     string
	address string
}

// NewShell returns a shell in dir, whose belay keeps its state in a new folder.
func NewShell(t testing.TB, dir string) *Shell {
	s := &Shell{Dir: dir, t: t, bin: t.TempDir(), address: FreeAddress(t)}
	s.Program("belay", `exec '`+Belay(t)+`' --state '`+t.TempDir()+`' "$@"`)
	return s
}

// Program puts a shell script first on the path.
func (s *Shell) Program(name, script string) {
	if err := os.WriteFile(filepath.Join(s.bin, name), []byte("#!/bin/sh\n"+script+"\n"), 0o700); err != nil {
		s.t.Fatal(err)
	}
}

var loopback = regexp.MustCompile(`127\.0\.0\.1:\d+`)

// Follow runs each command after "$ ", and compares all that it prints with the
// lines below it, in which "…" stands for any text. A loopback address becomes a
// free one, and a `go run PACKAGE … &` serves on that until the test ends.
func (s *Shell) Follow(transcript string) {
	s.t.Helper()
	for _, step := range strings.Split("\n"+loopback.ReplaceAllString(transcript, s.address), "\n$ ")[1:] {
		command, want, _ := strings.Cut(step, "\n")
		if dir, ok := strings.CutPrefix(command, "cd "); ok {
			s.Dir = filepath.Join(s.Dir, dir)
			continue
		}
		if words := strings.Fields(command); words[len(words)-1] == "&" {
			// Built first, since go run would not pass on the signal that stops it.
			Start(s.t, exec.Command(Build(s.t, filepath.Join(s.Dir, words[2])), words[3:len(words)-1]...))
			WaitListening(s.t, s.address)
			continue
		}
		cmd := exec.CommandContext(s.t.Context(), "sh", "-c", command)
		cmd.Dir, cmd.Env = s.Dir, append(os.Environ(), "PATH="+s.bin+":"+os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0")
		got, err := cmd.CombinedOutput()
		pattern := `(?s)^` + strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(want)), "…", ".*") + `$`
		if !regexp.MustCompile(pattern).MatchString(strings.TrimSpace(string(got))) {
			s.t.Fatalf("$ %s\nprinted (%v):\n%s\nwant:\n%s", command, err, got, want)
		}
	}
}
