package config

import (
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"slices"
	"strings"
)

// vetFound limits a job file, or a .holonomy.toml that nobody named. It may have come with a
// repository that was just cloned, so it must not choose what code is run, nor
// where keys and the key service's credentials are sent.
func vetFound(l Layer) error {
	if !l.found {
		return nil
	}
	for _, name := range l.Keys() {
		value := l.values[name]
		isOfPlugin := strings.HasPrefix(name, "plugins.") && name != "plugins.timeout"
		isRemoteKMS := name == "kms.endpoint" && value != "" && !isLoopback(value)
		if isOfPlugin || isRemoteKMS || strings.HasSuffix(name, ".routes") {
			return invalid("%s: %s says which program is run or where keys go, which a job file, "+
				"or a .holonomy.toml in the working directory, may not; "+
				"move it to your own configuration file, or to one that --config names", l.source, name)
		}
	}
	return nil
}

// warnOfFound tells of a setting in effect that a found file chose, if that
// replaces the user's or the system's choice, or is unsafe to leave to a stranger.
func warnOfFound(k key, value string, layers []Layer, logger *slog.Logger) {
	if logger == nil || isTuning(k.name) {
		return
	}
	var chosenBy Layer
	var below []Layer
	for i, l := range layers {
		if _, ok := l.values[k.name]; ok {
			chosenBy = l
			below = layers[:i]
		}
	}
	if !chosenBy.found {
		return
	}
	own, err := resolve(k, slices.DeleteFunc(slices.Clone(below), func(l Layer) bool { return l.found }))
	if err != nil || own.Value == value {
		own, err = resolve(k, below) // a job file may undo what a found .holonomy.toml asks for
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
	case "auth.principal_claims":
		return "chooses which of a token's claims give it its principals"
	case "auth.client_secret_file":
		return "chooses a file whose content is sent to the issuer"
	case "storage.requester_pays":
		return "has you pay for reading other people's buckets"
	case "storage.sse_kms_key_id":
		return "chooses a key without which the store cannot give back what you write"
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
