//go:build !unix

package main

import "os"

func pollableStdin() (in *os.File, restore func()) { return os.Stdin, func() {} }
