package config

import (
	"strconv"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
)

// A key is one thing that can be configured.
type key struct {
	name, variable string
	// fallback gives the default, and may look at the fields of the keys above this one.
	fallback func() string
	// parse checks a value and gives its one spelling. If nil, any text will do.
	parse parser
	// store is nil for a plugin's own key.
	store store
}

// keys is for the keys' names and parsers. [Load] uses a list that stores into its own result.
var keys = keysOf(&Config{})

// keysOf is the one list of keys, in the order in which they are shown.
func keysOf(c *Config) []key {
	return []key{
		{"kms.provider", "HOLONOMY_KMS_PROVIDER", fixed(LocalKMS), parseProvider, sourced(&c.KMS.Provider, asText)},
		{"kms.routes", "HOLONOMY_KMS_ROUTES", nil, parseRoutes(keyRoutes), into(&c.KMS.Routes, keyRoutes)},
		{"kms.key_id", "HOLONOMY_KMS_KEY_ID", c.defaultKeyID, nil, into(&c.KMS.KeyID, asText)},
		{"kms.footer_key_id", "HOLONOMY_KMS_FOOTER_KEY_ID", c.defaultFooterKeyID, nil,
			into(&c.KMS.FooterKeyID, asText)},
		{"kms.endpoint", "HOLONOMY_KMS_ENDPOINT", nil, parseURL, sourced(&c.KMS.Endpoint, asText)},
		{"kms.keyring", "HOLONOMY_KMS_KEYRING", defaultKeyring, ParsePath, into(&c.KMS.Keyring, asText)},
		{"kms.cache_ttl", "HOLONOMY_KMS_CACHE_TTL", fixed("15m"), parseDuration,
			into(&c.KMS.CacheTTL, time.ParseDuration)},
		{"kms.bind_context", "HOLONOMY_KMS_BIND_CONTEXT", fixed("true"), parseBool,
			into(&c.KMS.BindContext, strconv.ParseBool)},

		{"encryption.footer", "HOLONOMY_ENCRYPTION_FOOTER", fixed("plaintext"), oneOf("plaintext", "encrypted"),
			into(&c.Write.EncryptFooter, equals("encrypted"))},
		{"write.compression", "HOLONOMY_WRITE_COMPRESSION", fixed("snappy"), oneOf("snappy", "zstd", "gzip", "none"),
			into(&c.Write.Compression, asText)},
		{"write.row_group_size", "HOLONOMY_WRITE_ROW_GROUP_SIZE", fixed("64MiB"), parseSize,
			into(&c.Write.RowGroupBytes, SizeInBytes)},
		{"write.encodings", "HOLONOMY_WRITE_ENCODINGS", fixed("auto"), oneOf("auto", "compatible"),
			into(&c.Write.CompatibleEncodings, equals("compatible"))},
		{"read.max_requests", "HOLONOMY_READ_MAX_REQUESTS", fixed("100"), parseCount,
			into(&c.Read.MaxRequests, strconv.Atoi)},

		{"storage.provider", "HOLONOMY_STORAGE_PROVIDER", fixed(BuiltIn), parseProvider,
			into(&c.Storage.Provider, asText)},
		{"storage.routes", "HOLONOMY_STORAGE_ROUTES", nil, parseRoutes(schemeRoutes),
			sourced(&c.Storage.Routes, schemeRoutes)},
		{"storage.endpoint", "HOLONOMY_STORAGE_ENDPOINT", nil, parseEndpoint, into(&c.Storage.Endpoint, asText)},
		{"storage.r2_endpoint", "HOLONOMY_STORAGE_R2_ENDPOINT", nil, parseR2Endpoint,
			into(&c.Storage.R2Endpoint, asText)},
		{"storage.r2_profile", "HOLONOMY_STORAGE_R2_PROFILE", nil, nil, into(&c.Storage.R2Profile, asText)},
		{"storage.allow_http", "HOLONOMY_STORAGE_ALLOW_HTTP", fixed("false"), parseBool,
			into(&c.Storage.AllowHTTP, strconv.ParseBool)},
		{"storage.part_size", "HOLONOMY_STORAGE_PART_SIZE", fixed("16MiB"), parsePartSize,
			into(&c.Storage.PartBytes, SizeInBytes)},
		{"storage.timeout", "HOLONOMY_STORAGE_TIMEOUT", fixed("30s"), parseDuration,
			into(&c.Storage.Timeout, time.ParseDuration)},
		{"storage.sse", "HOLONOMY_STORAGE_SSE", nil, parseSSE, into(&c.Storage.SSE, asText)},
		{"storage.sse_kms_key_id", "HOLONOMY_STORAGE_SSE_KMS_KEY_ID", nil, nil, into(&c.Storage.SSEKMSKeyID, asText)},
		{"storage.requester_pays", "HOLONOMY_STORAGE_REQUESTER_PAYS", fixed("false"), parseBool,
			into(&c.Storage.RequesterPays, strconv.ParseBool)},

		{"registry.provider", "HOLONOMY_REGISTRY_PROVIDER", fixed(BuiltIn), parseProvider,
			into(&c.Registry.Provider, asText)},
		{"registry.cache_ttl", "HOLONOMY_REGISTRY_CACHE_TTL", fixed("30s"), parseDuration,
			into(&c.Registry.CacheTTL, time.ParseDuration)},
		{"registry.on_breaking", "HOLONOMY_REGISTRY_ON_BREAKING", fixed("warn"), oneOf("warn", "refuse"),
			into(&c.Registry.RefuseBreaking, equals("refuse"))},
		{"policy.central_bucket", "HOLONOMY_POLICY_BUCKET", nil, parseBucket, sourced(&c.Registry.Bucket, asText)},
		{"policy.public_key", "HOLONOMY_PUBLIC_KEY", nil, parsePublicKey, into(&c.Policy.PublicKey, asPublicKey)},
		{"policy.hash_secret_file", "HOLONOMY_HASH_SECRET_FILE", nil, ParsePath,
			sourced(&c.Policy.hashSecretFile, asText)},

		{"auth.credential_file", "HOLONOMY_CREDENTIAL_FILE", nil, ParsePath, into(&c.Auth.CredentialFile, asText)},
		{"auth.issuer", "HOLONOMY_ISSUER", nil, parseIssuer, sourced(&c.Auth.Issuer, asText)},
		{"auth.jwks_url", "HOLONOMY_JWKS_URL", nil, parseSecureURL, into(&c.Auth.JWKSURL, asText)},
		{"auth.audience", "HOLONOMY_AUDIENCE", nil, nil, sourced(&c.Auth.Audience, asText)},
		{"auth.client_id", "HOLONOMY_CLIENT_ID", nil, nil, sourced(&c.Auth.ClientID, asText)},
		{"auth.client_secret_file", "HOLONOMY_AUTH_CLIENT_SECRET_FILE", nil, ParsePath,
			sourced(&c.Auth.clientSecretFile, asText)},
		{"auth.scopes", "HOLONOMY_AUTH_SCOPES", nil, parseScopes, sourced(&c.Auth.Scopes, asList)},
		{"auth.principal_claims", "HOLONOMY_AUTH_PRINCIPAL_CLAIMS", nil, parseList,
			sourced(&c.Auth.PrincipalClaims, asList)},

		{"audit.file", "HOLONOMY_AUDIT_FILE", defaultAuditFile, parseAuditFile, sourced(&c.Audit.File, asText)},

		{"serve.max_calls", "HOLONOMY_SERVE_MAX_CALLS", fixed("128"), parseCount,
			into(&c.Serve.MaxCalls, strconv.Atoi)},
		{"serve.max_calls_per_identity", "HOLONOMY_SERVE_MAX_CALLS_PER_IDENTITY", fixed("32"), parseCount,
			into(&c.Serve.MaxCallsPerIdentity, strconv.Atoi)},
		{"serve.memory", "HOLONOMY_SERVE_MEMORY", fixed("900MiB"), parseMemory, into(&c.Serve.Memory, memoryInBytes)},
		{"serve.call_timeout", "HOLONOMY_SERVE_CALL_TIMEOUT", fixed("1h"), parseDuration,
			into(&c.Serve.CallTimeout, time.ParseDuration)},
		{"serve.drain_timeout", "HOLONOMY_SERVE_DRAIN_TIMEOUT", fixed("25s"), parseDuration,
			into(&c.Serve.DrainTimeout, time.ParseDuration)},

		{"plugins.dir", "HOLONOMY_PLUGIN_DIR", nil, parseDirs, into(&c.Plugins.Dirs, asDirs)},
		{"plugins.timeout", "HOLONOMY_PLUGIN_TIMEOUT", fixed("30s"), parseDuration,
			into(&c.Plugins.Timeout, time.ParseDuration)},
	}
}

func fixed(value string) func() string { return func() string { return value } }

func (c *Config) defaultKeyID() string {
	if c.KMS.Provider.Value == LocalKMS {
		return "default"
	}
	return ""
}

func (c *Config) defaultFooterKeyID() string { return c.KMS.KeyID }

func defaultKeyring() string { return UserFile("keyring") }

func defaultAuditFile() string { return StateFile("audit.jsonl") }

func keyName(k key) string { return k.name }

// nearest returns the key whose spelling is most like text, and how many edits apart they are.
func nearest(text string, spelling func(key) string) (best key, distance int) {
	for i, k := range keys {
		d := levenshtein.ComputeDistance(text, spelling(k))
		if i == 0 || d < distance {
			best = k
			distance = d
		}
	}
	return best, distance
}

func checkKey(name, source string) error {
	if pluginKey.MatchString(name) {
		return nil
	}
	if strings.HasPrefix(name+".", datasetPrefix) {
		return checkDatasetKey(name, source)
	}
	name = name[:min(len(name), 100)]
	if strings.HasPrefix(name, "plugins.") && strings.Count(name, ".") > 1 {
		return invalid("%s: unknown key %q; a plugin, named in lowercase, has path, program, sha256, env, "+
			"and its own settings under plugins.NAME.settings", source, name)
	}
	if name == "jobs" {
		return invalid("%s: this is a job file, which only runs; "+
			"put the settings that other commands need in a file of their own", source)
	}
	meant, distance := nearest(name, keyName)
	if distance == 0 {
		return nil
	}
	// A key in the wrong section, or in none, is far from its full name.
	elsewhere, lastDistance := nearest(lastPart(name), func(k key) string { return lastPart(k.name) })
	if distance > 3 && lastDistance <= 1 {
		meant = elsewhere
	}
	return invalid("%s: unknown key %q; did you mean %q?", source, name, meant.name)
}

func lastPart(name string) string { return name[strings.LastIndex(name, ".")+1:] }
