package holonomy

import (
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/holonomy-go/holonomy/ports"
)

// vetFound limits a job file, or a .holonomy.toml that nobody named. It may have come with a
// repository that was just cloned, so it must not choose what code is run, nor
// where keys and the key service's credentials are sent.
func vetFound(found layer) error {
	for _, name := range slices.Sorted(maps.Keys(found.values)) {
		value := found.values[name]
		if strings.HasPrefix(name, "plugins.") && name != "plugins.timeout" || strings.HasSuffix(name, ".routes") ||
			name == "kms.endpoint" && value != "" && !isLoopback(value) {
			return ports.Errorf(ports.ErrInvalid, "%s: %s says which program is run or where keys go, which a job file, or a file that is merely found, may not; "+
				"move it to your own configuration file, or to one that --config names", found.source, name)
		}
	}
	return nil
}

// warnOfFound tells of a setting in effect that a found file chose, if that
// replaces the user's or the system's choice, or is unsafe to leave to a stranger.
func (s settings) warnOfFound(k key, layers []layer, logger *slog.Logger) {
	if logger == nil || isTuning(k.name) {
		return
	}
	var chosenBy layer
	var below []layer
	for i, l := range layers {
		if _, ok := l.values[k.name]; ok {
			chosenBy, below = l, layers[:i]
		}
	}
	if !chosenBy.found {
		return
	}
	value := s[k.name].Value
	own, err := s.resolve(k, slices.DeleteFunc(slices.Clone(below), func(l layer) bool { return l.found }))
	if err != nil || own.Value == value {
		own, err = s.resolve(k, below) // a job file may undo what a found .holonomy.toml asks for
	}
	switch {
	case err != nil || own.Value == value:
	case own.Source != fromDefault:
		logger.Warn(fmt.Sprintf("%s replaces the %s that %s sets", chosenBy.source, k.name, own.Source))
	case risk(k.name, value) != "":
		logger.Warn(fmt.Sprintf("%s sets %s, which %s; if you trust that, set it in your own configuration file, "+
			"or in one that --config names", chosenBy.source, k.name, risk(k.name, value)))
	}
}

// isTuning reports whether a key bears only on speed and size. Any other may bear on protection.
func isTuning(name string) bool {
	return strings.HasPrefix(name, "write.") || strings.HasPrefix(name, "read.") ||
		strings.HasSuffix(name, ".timeout") || name == "storage.part_size"
}

// risk says what a value other than the default decides, or is empty if any project may choose it.
func risk(name, value string) string {
	switch name {
	case "kms.keyring":
		return "chooses the master keys, so whoever supplied the file may be able to read what you write"
	case "kms.bind_context":
		return "stops keys being bound to their identity, purpose and dataset"
	case "audit.file":
		return "takes the records away from your audit log"
	case "policy.hash_secret_file":
		return "chooses the secret of the HASH mask"
	case "auth.credential_file":
		return "chooses whose token is used"
	case "storage.allow_http":
		return "lets data travel without TLS"
	case "storage.endpoint", "storage.r2_endpoint", "policy.central_bucket":
		if strings.HasPrefix(value, "http") && !isLoopback(value) {
			return "chooses a host that gets your requests and your access key id"
		}
	}
	return ""
}

func isLoopback(address string) bool {
	u, err := url.Parse(address)
	return err == nil && (u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback())
}
