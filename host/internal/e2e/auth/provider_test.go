//go:build integration

package auth_test

import (
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/plugintest/expect"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

func TestSigningInAtARealProvider(t *testing.T) {
	modules, providerAddress, address := e2e.NodeModule(t, ""), e2e.FreeAddress(t), e2e.FreeAddress(t)
	start := func() *e2e.Process {
		provider := e2e.Start(t, exec.Command("node", "testdata/provider.mjs", modules, providerAddress))
		provider.WaitLog("listening", 1)
		return provider
	}
	provider := start()
	belay := e2e.Serve(t, e2e.Dir(t,
		block("auth", block("oidc", fmt.Sprintf("issuer = %q", "http://"+providerAddress), fmt.Sprintf("audience = %q", audience), `scopes = ["mcp"]`))+
			block(`agent "a"`, crm(t, modernHTTP).Block("crm", pinned))+block(`agent "b"`)),
		"--http", address, "--public-url", "http://"+address)

	signIn := func(tenant string) (token string) {
		var log strings.Builder
		client := exec.CommandContext(t.Context(), "node", "testdata/client.mjs", modules, belay.URL+"/a", tenant)
		client.Stderr = &log
		out, err := client.Output()
		if err != nil {
			t.Fatalf("the client failed: %v\n%s", err, &log)
		}
		expect.Is(t, "the tenant", rawjson.Own(out).Get("result", "structuredContent", "tenant").Text(), tenant)
		return rawjson.Own(out).Get("token").Text()
	}
	session := connect(t, belay.URL+"/a", signIn("acme"))
	expect.Is(t, "the status at another audience", post(t, belay.URL+"/b", signIn("bolt"), "", initialize).status, http.StatusUnauthorized)

	provider.Stop()
	start()
	expect.Is(t, "the tenant under a new key", tenantOf(post(t, belay.URL+"/a", signIn("acme"), session, callLookup)), "acme")
}
