# shellcheck shell=bash
needs() { echo ruby; }
versions() { echo "Bundler $(version_of bundle --version), Ruby $(version_of ruby --version)"; }

# Ruby's own directory is not the user's to write, so gems go to the user's directory for them.
use_own_gems() {
    GEM_HOME=$(ruby -e 'print Gem.user_dir')
    export GEM_HOME
}

setup() {
    local package index=$REGISTRY_FILES/gems
    use_own_gems
    mkdir -p "$index"/{gems,info}
    printf 'created_at: 2020-01-01T00:00:00Z\n---\n' >"$index/versions"
    for package in old new; do
        write "/tmp/$package/lib/$package.rb" <<<"puts 'the $package package'"
        write "/tmp/$package/$package.gemspec" <<END
Gem::Specification.new('$package', '1.0') do |gem|
  gem.summary, gem.authors, gem.files = 'A sample', ['sbx'], ['lib/$package.rb']
end
END
        (cd "/tmp/$package" && gem build --output "$index/gems/$package-1.0.gem")
        printf -- '---\n1.0 |checksum:%s\n' "$(digest sha256 "$index/gems/$package-1.0.gem")" \
            >"$index/info/$package"
        echo "$package 1.0 $(digest md5 "$index/info/$package")" >>"$index/versions"
    done
    printf 'source "%s/gems"\ngem "old"\n' "$REGISTRY" >Gemfile
    bundle install
}

steps() {
    use_own_gems
    offline "host's downloads" - 'bundle install --local' "bundle exec ruby -e 'require \"old\"'"
    echo 'gem "new"' >>Gemfile
    online 'fresh install' rubygems 'bundle install' "bundle exec ruby -e 'require \"new\"'"
}
