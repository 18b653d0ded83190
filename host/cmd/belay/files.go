package main

import (
	"bytes"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/belay-mcp/belay/host/internal/boot"
	"github.com/belay-mcp/belay/host/internal/config"
	"github.com/belay-mcp/belay/host/internal/starter"
)

func validateCommand(f *flags) *cobra.Command {
	return &cobra.Command{
		Use:   "validate",
		Short: "Check the configuration, without starting a server or needing a secret",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			o, err := f.options()
			if err != nil {
				return err
			}
			mistakes := boot.Validate(cmd.Context(), o)
			if mistakes.HasErrors() {
				return mistakes
			}
			mistakes.Config.Print(os.Stderr, mistakes.Diagnostics, colorful(os.Stderr))
			fmt.Println("The configuration is valid.")
			return nil
		},
	}
}

func fmtCommand(f *flags) *cobra.Command {
	var check bool
	cmd := &cobra.Command{
		Use:   "fmt",
		Short: "Format the configuration, and name the files that changed",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			files, diagnostics := config.Files(f.config)
			changed := false
			for _, file := range files {
				source, err := os.ReadFile(file)
				if err != nil {
					return err
				}
				formatted, found := config.Format(source, file)
				if diagnostics = append(diagnostics, found...); bytes.Equal(source, formatted) {
					continue
				}
				if changed = true; !check {
					if err := os.WriteFile(file, formatted, 0o666); err != nil {
						return err
					}
				}
				fmt.Println(file)
			}
			if diagnostics.HasErrors() {
				sources, _ := config.Load(config.Options{Path: f.config, Validate: true})
				return &boot.Mistakes{Config: sources, Diagnostics: diagnostics}
			}
			if changed && check {
				return exit(1)
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&check, "check", false, "change nothing, and exit with 1 if a file would change")
	return cmd
}

func initCommand(f *flags) *cobra.Command {
	var from string
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write a starter definition, or convert a client's list of MCP servers",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if from == "" {
				return tell(starter.Init(f.config))
			}
			self, err := os.Executable()
			if err != nil {
				return err
			}
			return tell(starter.Convert(f.config, from, self))
		},
	}
	cmd.Flags().StringVar(&from, "from", "", "the mcpServers or servers `FILE` of Claude Desktop, Claude Code, Cursor or VS Code")
	return cmd
}

// tell prints what was written. Only what is to be pasted elsewhere goes to stdout.
func tell(result starter.Result, err error) error {
	if err != nil {
		return usageError{err}
	}
	for _, file := range result.Files {
		fmt.Fprintln(os.Stderr, "Wrote", file)
	}
	for _, note := range result.Notes {
		fmt.Fprintln(os.Stderr, note)
	}
	for _, entry := range result.Entries {
		fmt.Println(entry)
	}
	return nil
}
