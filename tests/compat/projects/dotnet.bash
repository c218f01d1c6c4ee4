# shellcheck shell=bash
needs() { echo dotnet; }
versions() { echo ".NET SDK $(dotnet --version)"; }
export DOTNET_ROOT=$TOOLS/dotnet/lib/dotnet
PATH=$DOTNET_ROOT:$PATH
setting DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE=true

use() {
    echo "System.Console.WriteLine(Sample_$1.Name);" >Program.cs
    write project.csproj <<END
<Project Sdk="Microsoft.NET.Sdk">
  <PropertyGroup>
    <OutputType>Exe</OutputType>
    <TargetFramework>net\$(BundledNETCoreAppTargetFrameworkVersion)</TargetFramework>
    <UseAppHost>false</UseAppHost>
  </PropertyGroup>
  <ItemGroup><PackageReference Include="$1" Version="1.0.0" /></ItemGroup>
</Project>
END
}

# Each sample is a source package: its one file is compiled into the program that uses it.
setup() {
    local package feed=$REGISTRY_FILES/nuget
    for package in old new; do
        write "/tmp/$package/contentFiles/cs/any/Sample.cs" \
            <<<"class Sample_$package { public const string Name = \"the $package package\"; }"
        write "/tmp/$package/$package.nuspec" <<END
<package><metadata><id>$package</id><version>1.0.0</version><authors>sbx</authors>
<description>A sample</description></metadata></package>
END
        zip_up "$feed/$package/1.0.0/$package.1.0.0.nupkg" "/tmp/$package"
        echo '{"versions": ["1.0.0"]}' >"$feed/$package/index.json"
    done
    jq -n --arg id "$REGISTRY/nuget/" '{version: "3.0.0",
        resources: [{"@id": $id, "@type": "PackageBaseAddress/3.0.0"}]}' >"$feed/index.json"
    write nuget.config <<END
<configuration><packageSources><clear />
  <add key="loopback" value="$REGISTRY/nuget/index.json" allowInsecureConnections="true" />
</packageSources></configuration>
END
    use old
    dotnet restore
    rm -r obj
}

steps() {
    offline "host's downloads" - 'dotnet build --output bin' 'dotnet bin/project.dll'
    use new
    online 'fresh install' nuget 'dotnet restore' 'dotnet run --no-restore'
}
