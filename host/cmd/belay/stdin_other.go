//go:build !linux

package main

import "os"

// pollableStdin leaves stdin as it is: not every system reports the end of a named
// pipe to a poller.
func pollableStdin() (in *os.File, restore func()) { return os.Stdin, func() {} }
