package child

import (
	"os"
	"slices"
	"strings"
)

// inherited names the variables that a child gets from the host, in any case.
// Names that end in an underscore are prefixes.
var inherited = strings.Fields(`
	PATH HOME USER LOGNAME SHELL TERM TZ LANG LANGUAGE LC_ TMPDIR TMP TEMP
	XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME XDG_RUNTIME_DIR

	HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY
	SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS

	SYSTEMROOT SYSTEMDRIVE WINDIR COMSPEC PATHEXT PROCESSOR_ARCHITECTURE USERNAME USERPROFILE
	HOMEDRIVE HOMEPATH APPDATA LOCALAPPDATA PROGRAMDATA PROGRAMFILES PROGRAMFILES(X86)

	GOROOT GOPATH GOCACHE GOMODCACHE GOENV GOFLAGS GOTOOLCHAIN GOCOVERDIR
	GOPROXY GONOPROXY GOPRIVATE GOSUMDB GONOSUMDB
	NPM_CONFIG_CACHE NPM_CONFIG_PREFIX NPM_CONFIG_REGISTRY NPM_CONFIG_CAFILE
`)

// environment returns what a child inherits, followed by its own variables,
// which win.
func environment(own map[string]string) []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !isInherited(strings.ToUpper(name))
	})
	for name, value := range own {
		env = append(env, name+"="+value)
	}
	return env
}

func isInherited(name string) bool {
	return slices.ContainsFunc(inherited, func(known string) bool {
		return name == known || strings.HasSuffix(known, "_") && strings.HasPrefix(name, known)
	})
}
