//! The server answers the calls that OLM makes, in the order that it makes them.
#![allow(deprecated, reason = "OLM still calls GetBundleForChannel")]

use futures_util::TryStreamExt;
use prost::Message;
use tonic::{Code, Request, Streaming};
use tonic_health::pb::{
    HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
};

use crate::{
    api::{experimental_registry_client::ExperimentalRegistryClient, *},
    support::{Desk, listing},
};

const GROUP: &str = "harbour.example.com";

fn package_request(name: &str) -> GetPackageRequest {
    GetPackageRequest { name: name.into() }
}

#[tokio::test]
async fn olm_0_10_installs_and_upgrades() {
    let desk = Desk::new();
    let server = desk.serve("c").await;
    let request = HealthCheckRequest {
        service: "Registry".into(),
    };
    let mut health_client = HealthClient::new(server.channel().await);
    let health = health_client.check(request).await.unwrap();
    assert_eq!(health.get_ref().status(), ServingStatus::Serving);

    let mut client = server.client().await;
    let request = GetBundleInChannelRequest {
        pkg_name: "lighthouse".into(),
        channel_name: "stable".into(),
    };
    let head = client.get_bundle_for_channel(request).await;
    let head = head.unwrap().into_inner();
    assert_eq!(head.csv_name, "lighthouse.v1.2.0");
    assert_eq!(head.replaces, "");
    assert_eq!(head.skips.len(), 0);
    assert_eq!(head.object.len(), 2);
    assert!(head.object.contains(&head.csv_json));

    let request = GetBundleRequest {
        pkg_name: "lighthouse".into(),
        channel_name: "stable".into(),
        csv_name: "lighthouse.v1.0.0".into(),
    };
    let mut answer = client.get_bundle(request).await;
    let mut path = Vec::new();
    while let Ok(bundle) = answer {
        let csv_name = bundle.into_inner().csv_name;
        path.push(csv_name.replace("lighthouse.v", ""));
        let request = GetReplacementRequest {
            pkg_name: "lighthouse".into(),
            channel_name: "stable".into(),
            csv_name,
        };
        answer = client.get_bundle_that_replaces(request).await;
    }
    assert_eq!(path, ["1.0.0", "1.1.0", "1.2.0"]);

    let request = GetDefaultProviderRequest {
        group: GROUP.into(),
        version: "v1".into(),
        kind: "Buoy".into(),
        plural: "buoys".into(),
    };
    let provider = client.get_default_bundle_that_provides(request).await;
    assert_eq!(provider.unwrap().get_ref().csv_name, "buoy.v0.2.0");
}

/// Today's OLM asks for a package before it has read the listing to its end.
#[tokio::test]
async fn a_package_is_answered_while_the_listing_stands_unread() {
    let desk = Desk::new();
    desk.inflate("1.0.0", 3 << 20);
    let server = desk.serve("c").await;
    let mut client = server.slow_client().await;
    let _unread = client.list_bundles(ListBundlesRequest {}).await.unwrap();
    let package = client.get_package(package_request("lighthouse")).await;
    let package = package.unwrap().into_inner();
    assert_eq!(package.default_channel_name, "stable");
    assert_eq!(package.channels.len(), 2);
}

#[tokio::test]
async fn an_oversized_bundle_is_listed_without_its_manifests() {
    let desk = Desk::new();
    desk.inflate("1.0.0", 3 << 20);
    desk.inflate("1.1.0", 5 << 20);
    let server = desk.serve("c").await;
    let listed = listing(&mut server.client().await).await;
    assert_eq!(listed.len(), 13);
    assert!(listed.iter().all(|bundle| bundle.encoded_len() <= 4 << 20));

    let find = |name: &str| {
        let found = listed.iter().find(|bundle| bundle.csv_name == name);
        found.unwrap()
    };
    let oversized = find("lighthouse.v1.1.0");
    assert_eq!(oversized.object.len(), 0);
    assert_eq!(oversized.replaces, "lighthouse.v1.0.0");
    assert_eq!(find("lighthouse.v1.0.0").object.len(), 2);
    assert_eq!(
        find("tugboat.v1.1.0").dependencies[0].value,
        r#"{"packageName":"lighthouse","version":">=1.1.0"}"#
    );
    assert!(server.log().contains("too-large"));
}

/// Writes each entry of lighthouse as `channel version<replaced version`.
async fn rows(stream: tonic::Response<Streaming<ChannelEntry>>) -> Vec<String> {
    let row = |entry: ChannelEntry| {
        let newer = entry.bundle_name.replace("lighthouse.v", "");
        let older = entry.replaces.replace("lighthouse.v", "");
        format!("{} {newer}<{older}", entry.channel_name)
    };
    stream.into_inner().map_ok(row).try_collect().await.unwrap()
}

#[tokio::test]
async fn searches_give_a_row_for_each_edge_and_misses_suggest_names() {
    let desk = Desk::new();
    let server = desk.serve("c").await;
    let mut client = server.client().await;

    let request = GetAllReplacementsRequest {
        csv_name: "lighthouse.v1.1.1".into(),
    };
    let successors = client.get_channel_entries_that_replace(request).await;
    assert_eq!(
        rows(successors.unwrap()).await,
        ["fast 1.2.0<1.1.0", "stable 1.2.0<1.1.0"]
    );

    let request = GetAllProvidersRequest {
        group: GROUP.into(),
        version: "v1".into(),
        kind: "Lighthouse".into(),
        plural: String::new(),
    };
    let providers = client.get_channel_entries_that_provide(request).await;
    assert_eq!(rows(providers.unwrap()).await.len(), 11);

    let request = GetLatestProvidersRequest {
        group: GROUP.into(),
        version: "v1".into(),
        kind: "Lighthouse".into(),
        plural: String::new(),
    };
    let latest = client
        .get_latest_channel_entries_that_provide(request)
        .await;
    assert_eq!(
        rows(latest.unwrap()).await,
        [
            "fast 2.0.0<1.2.0",
            "stable 1.2.0<1.1.0",
            "stable 1.2.0<1.1.1"
        ]
    );

    let miss = client.get_package(package_request("lighthose")).await;
    let miss = miss.unwrap_err();
    assert_eq!(miss.code(), Code::NotFound);
    assert_eq!(
        miss.message(),
        r#"package "lighthose" not found; did you mean "lighthouse"?"#
    );
}

#[tokio::test]
async fn custom_schemas_need_the_header_and_a_well_formed_key() {
    let desk = Desk::new();
    let server = desk.serve("c").await;
    let keys_of_blobs = async |schema: &str, acknowledged: &str| {
        let mut request = Request::new(ExperimentalListPackageCustomSchemasRequest {
            schema: schema.into(),
            package_name: "tugboat".into(),
        });
        let headers = request.metadata_mut();
        headers.insert("x-acknowledge-experimental", acknowledged.parse().unwrap());
        let mut client = ExperimentalRegistryClient::new(server.channel().await);
        let answer = client
            .experimental_list_package_custom_schemas(request)
            .await;
        let stream = answer.map_err(|status| status.code())?.into_inner();
        let blobs: Vec<_> = stream.try_collect().await.unwrap();
        let keys = blobs.into_iter().flat_map(|blob| blob.fields.into_keys());
        Ok(keys.collect::<Vec<_>>().join(" "))
    };
    let schema = "com.example.support";
    assert_eq!(
        keys_of_blobs(schema, "true").await,
        Ok("hours package schema".into())
    );
    assert_eq!(keys_of_blobs(schema, "false").await, Ok(String::new()));
    assert_eq!(
        keys_of_blobs("a/b", "true").await,
        Err(Code::InvalidArgument)
    );
}
