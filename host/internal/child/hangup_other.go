//go:build unix && !linux

package child

import "os"

// killOnHangup does nothing: only Linux lets a pipe choose its signal. When the
// host is killed here, a child learns of it from the end of its input.
func killOnHangup(*os.File, int) error { return nil }
